Description: Alarms that any service can nest.

Parameters:
  Threshold: {Type: Number, Default: 100}

Resources:
  Backlog:
    Type: AWS::CloudWatch::Alarm
    Properties:
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 5
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref Threshold

Outputs:
  Threshold: {Value: !Ref Threshold}
