package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

// build is a compiled command line.
type build struct{ name, path string }

// addBuildOf compiles a commit's command line with the flags that bench/run uses for the working tree's.
func (b *bench) addBuildOf(ctx context.Context, commit string) error {
	log.Printf("building the command line of %s", commit)
	source := filepath.Join(b.scratch, "against")
	archive := source + ".tar"
	other := build{name: "deltasync at " + commit, path: filepath.Join(source, "deltasync")}
	err := os.Mkdir(source, 0o777)
	if err != nil {
		return err
	}
	compile := exec.CommandContext(ctx,
		"go", "build", "-trimpath", "-ldflags", "-s -w", "-tags", "lambda.norpc", "-o", other.path, "./cmd/cli")
	compile.Dir = source
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	for _, step := range []*exec.Cmd{
		exec.CommandContext(ctx, "git", "archive", "--output", archive, "--end-of-options", commit),
		exec.CommandContext(ctx, "tar", "-xf", archive, "-C", source),
		compile,
	} {
		_, err := output(step)
		if err != nil {
			return fmt.Errorf("-against %s: %w", commit, err)
		}
	}
	b.builds = append(b.builds, other)
	return b.addBinarySizes()
}

func (b *bench) addBinarySizes() error {
	for _, each := range b.builds {
		info, err := os.Stat(each.path)
		if err != nil {
			return err
		}
		b.addFigure("Size of the command line, "+each.name, fmt.Sprintf("%.2f MiB", float64(info.Size())/mebibyte))
	}
	return nil
}

// compareBuilds takes one side for each of b.builds, and sets the working tree's against the other.
func (b *bench) compareBuilds(work string, sides []*side) {
	for _, other := range sides[1:] {
		b.addRatio(work, sides[0], other)
	}
}
