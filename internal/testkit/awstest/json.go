package awstest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// apiError is a failure in the JSON protocol of Glue, Athena and SQS.
type apiError struct {
	ErrorCode    string
	ErrorMessage string
}

func (e *apiError) Error() string { return e.ErrorCode + ": " + e.ErrorMessage }

func failure(code, format string, args ...any) *apiError {
	return &apiError{code, fmt.Sprintf(format, args...)}
}

// object is the body of a JSON reply.
type object map[string]any

// jsonCall decodes body into input, and answers with what handle returns.
func jsonCall[Input any](
	service, operation string,
	body []byte,
	input *Input,
	handle func(Fault) (object, error),
) call {
	decodeErr := json.Unmarshal(body, input)
	reads := strings.Contains(operation, "Get") || strings.HasPrefix(operation, "List")
	return call{
		Request: Request{Service: service, Operation: operation, Action: service + ":" + operation, Write: !reads},
		run: func(fault Fault) reply {
			if decodeErr != nil {
				return jsonError(http.StatusBadRequest, "SerializationException", decodeErr.Error())
			}
			output, err := handle(fault)
			if failed, ok := errors.AsType[*apiError](err); ok {
				return jsonError(http.StatusBadRequest, failed.ErrorCode, failed.ErrorMessage)
			} else if err != nil {
				return jsonError(http.StatusInternalServerError, "InternalFailure", err.Error())
			}
			return jsonReply(http.StatusOK, output)
		},
	}
}

func jsonReply(status int, output object) reply {
	if output == nil {
		output = object{}
	}
	body, err := json.Marshal(output)
	if err != nil {
		panic(err)
	}
	return reply{status, http.Header{"Content-Type": {"application/x-amz-json-1.1"}}, body}
}

func jsonError(status int, code, message string) reply {
	return jsonReply(status, object{"__type": code, "Message": message})
}

func unknownOperation(operation string) error {
	return failure("UnknownOperationException", "awstest does not have %s", operation)
}

// clone keeps a test's values and the server's apart.
func clone[T any](value T) (copied T) {
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &copied)
	}
	if err != nil {
		panic(err)
	}
	return copied
}
