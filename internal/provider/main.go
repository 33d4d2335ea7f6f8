package provider

import "github.com/aws/aws-lambda-go/lambda"

// Main runs a Lambda function that serves the given parts.
func Main(parts ...Part) { lambda.Start(New(LambdaEnv(), parts...)) }
