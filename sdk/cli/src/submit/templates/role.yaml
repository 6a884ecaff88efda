AWSTemplateFormatVersion: "2010-09-09"
Description: "{{ mark }} the execution role of {{ type_name }}"

Parameters:
{% include "context-table" %}{% include "boundary" %}
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      MaxSessionDuration: {{ session_seconds }}
{% include "registry-trust" %}              StringLike:
                aws:SourceArn: !Join
                  - ""
                  - - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:type/resource/
                    - "{{ type_name | replace: '::', '-' }}/*"
{% if has_permissions %}      Policies:
{% include "permissions" %}
{%- endif %}
Outputs:
  RoleArn:
    Value: !GetAtt Role.Arn
