Description: The VPC, and the domain that the other stacks name things in.

Parameters:
  Cidr: {Type: String}
  Domain: {Type: String}

Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: !Ref Cidr}
  DomainSetting:
    Type: AWS::SSM::Parameter
    Properties: {Type: String, Value: !Ref Domain}

Outputs:
  Domain: {Value: !Ref Domain}
