AWSTemplateFormatVersion: 2010-09-09
Description: Moves a cluster from aws-auth to access entries. As it stands it only plans.

Parameters:
  Prefix:
    Type: String
    Default: stackhand
    Description: The Prefix that Stackhand was installed with.
  ClusterName:
    Type: String
    Default: prod
    Description: A cluster in which stackhand grant has been run.
  Target:
    Type: String
    Default: API_AND_CONFIG_MAP
    AllowedValues: [API_AND_CONFIG_MAP, API]
    Description: There is no way back from either.
  Approve:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  ApprovedPlanHash:
    Type: String
    Default: ""
    Description: The hash of the plan that was reviewed, from stackhand plan or the output PlanHash.
  Abandon:
    Type: CommaDelimitedList
    Default: ""
    Description: ARNs and account ids whose blocked rows may lose their access.

Resources:
  Migration:
    Type: Custom::AccessEntryMigration
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Prefix}-eks
      ClusterName: !Ref ClusterName
      TargetAuthenticationMode: !Ref Target
      Approve: !Ref Approve
      ApprovedPlanHash: !Ref ApprovedPlanHash
      Abandon: !Ref Abandon

Outputs:
  PlanHash:
    Value: !GetAtt Migration.PlanHash
  Summary:
    Value: !GetAtt Migration.Summary
