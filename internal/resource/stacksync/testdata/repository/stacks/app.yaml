Description: The application, whose service is a nested stack.

Parameters:
  DatabaseHost: {Type: String}
  RetentionSeconds: {Type: Number}

Resources:
  Service:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: app/service.yaml
      Parameters:
        DatabaseHost: !Ref DatabaseHost
        RetentionSeconds: !Ref RetentionSeconds

Outputs:
  HealthCheck: {Value: !Sub "/health?database=${DatabaseHost}"}
  AlarmThreshold: {Value: !GetAtt Service.Outputs.AlarmThreshold}
