Description: The service's queue and table, with the shared alarms nested in it.

Parameters:
  DatabaseHost: {Type: String}
  RetentionSeconds: {Type: Number}

Resources:
  Jobs:
    Type: AWS::SQS::Queue
    Properties: {MessageRetentionPeriod: !Ref RetentionSeconds}
  Sessions: {Type: AWS::DynamoDB::Table}
  Carts: {Type: AWS::DynamoDB::Table}
  DatabaseSetting:
    Type: AWS::SSM::Parameter
    Properties: {Type: String, Value: !Ref DatabaseHost}
  Alarms:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: ../../modules/alarms.yaml

Outputs:
  AlarmThreshold: {Value: !GetAtt Alarms.Outputs.Threshold}
