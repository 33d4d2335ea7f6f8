package provider

import (
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/stackhand/stackhand/internal/base/awsenv"
)

// Main runs a Lambda function that serves the given parts.
func Main(parts ...Part) { lambda.Start(New(awsenv.FromLambda(), parts...)) }
