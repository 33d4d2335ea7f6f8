"""The least that boto3 must do for a lower version: read, and reply."""

import http.client
import json
import os
from urllib.parse import urlsplit

import boto3

ssm = boto3.client("ssm")
cloudformation = boto3.client("cloudformation")


def handle(event):
    name = event["ResourceProperties"]["TypeName"]
    base = "/cfn-registry/" + name.replace("::", "-").lower()
    cloudformation.describe_stacks(StackName=event["StackId"])
    ssm.get_parameter(Name=base + "/version")
    ssm.get_parameter_history(Name=base + "/journal", MaxResults=50)
    arn = cloudformation.describe_type(Type="RESOURCE", TypeName=name)["Arn"]

    reply = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    body = json.dumps({**reply, "Status": "SUCCESS", "PhysicalResourceId": arn})
    url = urlsplit(event["ResponseURL"])
    s3 = http.client.HTTPSConnection(url.netloc)
    s3.request("PUT", url.path + "?" + url.query, body)
    s3.getresponse().read()
    return body


runtime = http.client.HTTPConnection(os.environ["AWS_LAMBDA_RUNTIME_API"])
while True:
    runtime.request("GET", "/2018-06-01/runtime/invocation/next")
    invocation = runtime.getresponse()
    result = handle(json.load(invocation))
    request_id = invocation.headers["Lambda-Runtime-Aws-Request-Id"]
    runtime.request("POST", f"/2018-06-01/runtime/invocation/{request_id}/response", result)
    runtime.getresponse().read()
