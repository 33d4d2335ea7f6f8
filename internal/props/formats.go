package props

// Formats that several functions take.
var (
	AccountID = NewFormat(`\d{12}`, "a 12-digit account id")
	RoleARN   = NewFormat(`arn:aws[a-z-]*:iam::\d{12}:role/(\S*/)?[\w+=,.@-]+`, "the ARN of an IAM role")
	StackName = NewFormat(`[a-zA-Z][-a-zA-Z0-9]{0,127}`, "a stack name: a letter, and up to 127 letters, digits and hyphens")
)
