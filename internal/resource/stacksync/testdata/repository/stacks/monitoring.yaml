Description: Watches the application from outside.

Parameters:
  HealthCheck: {Type: String}
  Host: {Type: String}

Resources:
  Probe:
    Type: AWS::Route53::HealthCheck
    Properties:
      HealthCheckConfig: {Type: HTTPS, FullyQualifiedDomainName: !Ref Host, ResourcePath: !Ref HealthCheck}

Outputs:
  Watches: {Value: !Sub "${Host}${HealthCheck}"}
