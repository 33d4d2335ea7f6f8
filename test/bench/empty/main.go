// The empty function is the least that a Lambda function in Go can do.
package main

import (
	"context"

	"github.com/aws/aws-lambda-go/lambda"
)

func main() {
	lambda.Start(func(context.Context) (struct{}, error) { return struct{}{}, nil })
}
