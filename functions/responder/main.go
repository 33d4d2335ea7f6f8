// The responder function answers for the others when Lambda gives up on them.
package main

import (
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"github.com/stackhand/stackhand/internal/provider"
)

func main() {
	lambda.Start(provider.Responder{Env: awsenv.FromLambda()})
}
