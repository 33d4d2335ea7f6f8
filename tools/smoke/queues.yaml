AWSTemplateFormatVersion: 2010-09-09
Description: What the example sync-from-s3 keeps in step, for one run of make smoke.

Parameters:
  RetentionDays:
    Type: Number

Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      Tags: [{Key: RetentionDays, Value: !Ref RetentionDays}]

Outputs:
  QueueUrl:
    Value: !Ref Queue
