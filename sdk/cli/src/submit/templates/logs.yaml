AWSTemplateFormatVersion: "2010-09-09"
Description: "{{ mark }} the role that delivers the logs and metrics of {{ type_name }}"

Parameters:
{% include "boundary" %}
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      MaxSessionDuration: 43200
{% include "registry-trust" %}      Policies:
        - PolicyName: Delivery
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Logs
                Effect: Allow
                Action:
                  - logs:CreateLogGroup
                  - logs:CreateLogStream
                  - logs:DescribeLogStreams
                  - logs:PutLogEvents
                Resource: !Join
                  - ""
                  - - !Sub "arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:"
                    - "{{ log_group }}:*"
              - Sid: Metrics
                Effect: Allow
                Action: cloudwatch:PutMetricData
                Resource: "*"
                Condition:
                  StringEquals:
                    cloudwatch:namespace: AWS/CloudFormation/{{ type_name | replace: "::", "/" }}

Outputs:
  RoleArn:
    Value: !GetAtt Role.Arn
