Parameters:
  ClusterName: {Type: String}
  Namespaces: {Type: CommaDelimitedList}
Resources:
  Team:
    Type: Custom::AwsAuthMapping
    Properties:
      ServiceToken: !ImportValue stackhand-eks
      ClusterName: !Ref ClusterName
      Mappings:
        - Arn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/payments
          Username: "payments:{{SessionName}}"
          AccessPolicies:
            - {PolicyArn: AmazonEKSViewPolicy, AccessScope: {Type: cluster}}
            - {PolicyArn: AmazonEKSEditPolicy, AccessScope: {Type: namespace, Namespaces: !Ref Namespaces}}
