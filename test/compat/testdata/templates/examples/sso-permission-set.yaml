AWSTemplateFormatVersion: 2010-09-09
Description: Makes a permission set of IAM Identity Center a cluster's administrators.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    Description: The Prefix that Stackhand was installed with.
  ClusterName:
    Type: String
    Default: prod
    Description: A cluster in which stackhand grant has been run.
  PermissionSetName:
    Type: String
    Default: PlatformAdmin
    Description: It must be assigned to this account. Its role's suffix is looked up.

Resources:
  Administrators:
    Type: Custom::AwsAuthMapping
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-eks
      ClusterName: !Ref ClusterName
      Mappings:
        - PermissionSetName: !Ref PermissionSetName
          Username: "sso:{{SessionName}}"
          Groups: [system:masters]
