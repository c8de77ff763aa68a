// Command lambda is the AWS Lambda function that syncs the Delta tables that its
// events name. docs/deploy.md describes how to run it.
//
// With the handler "upkeep" it is the stack's second function instead. Package worker does the work of both.
package main

import (
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/deltasync/deltasync/internal/worker"
)

// version is set by the release build.
var version = "dev"

func main() {
	// The rest of the memory is for what the Go runtime does not count.
	if mb := int64(lambdacontext.MemoryLimitInMB); mb > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(mb << 20 / 100 * 85)
	}
	log := slog.New(slog.NewJSONHandler(os.Stdout, nil)).With("release", version)
	lambda.Start(worker.NewHandler(os.Getenv, log))
}
