Description: The audit log, which needs no other stack.

Parameters:
  RetentionDays: {Type: Number}

Resources:
  Log:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref RetentionDays}

Outputs:
  RetentionDays: {Value: !Ref RetentionDays}
