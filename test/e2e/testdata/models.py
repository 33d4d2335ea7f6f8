"""Reads botocore's models of the actions that are named on the command line.

models.py table ACTION...           prints the members that have constraints
models.py probe ENDPOINT ACTION...  breaks each constraint in a call, and prints the answers
"""

import json
import re
import sys

import botocore.config
import botocore.exceptions
import botocore.session

SESSION = botocore.session.get_session()
OMITTED = object()

# The sandbox reads only these members of the services whose inputs are in headers.
MEMBERS_READ = {
    "s3": {"Bucket", "Key", "ServerSideEncryption"},
    "lambda": {"FunctionName", "InvocationType"},
}
# Nor does it read these, whose parts have other names in a form than in the Go SDK.
MEMBERS_IGNORED = {"MessageAttributes", "PolicyArns"}


def operation_of(action):
    service, name = action.replace("InvokeFunction", "Invoke").split(":")
    return service, SESSION.get_service_model(service).operation_model(name)


def children(shape):
    if shape.type_name == "structure":
        return shape.members.items()
    if shape.type_name == "list":
        return [("*", shape.member)]
    if shape.type_name == "map":
        return [("#key", shape.key), ("*", shape.value)]
    return []


def constraints(shape, required):
    found = {"required": None} if required else {}
    for kind in ("min", "max", "enum", "pattern"):
        if shape.metadata.get(kind):
            found[kind] = shape.metadata[kind]
    return found


def members(shape, path=()):
    for name, child in children(shape):
        yield path + (name,), child, constraints(child, name in shape.required_members)
        yield from members(child, path + (name,))


def members_read(service, operation):
    for path, shape, found in members(operation.input_shape):
        is_read = service not in MEMBERS_READ or path[0] in MEMBERS_READ[service]
        if found and is_read and path[0] not in MEMBERS_IGNORED:
            yield path, shape, found


def go_path(path):
    return ".".join(name[0].upper() + name[1:] for name in path)


def rule_text(kind, argument):
    if kind == "required":
        return kind
    return f"{kind}={','.join(argument) if kind == 'enum' else argument}"


def sample(shape, size=1):
    """Returns a value of the shape's type. It need not be valid, since a refusal names every fault."""
    if shape.type_name == "structure":
        return {name: sample(child) for name, child in shape.members.items()}
    if shape.type_name == "list":
        return [sample(shape.member)] * size
    if shape.type_name == "map":
        return {f"k{i}": sample(shape.value) for i in range(size)}
    if shape.type_name == "boolean":
        return True
    if shape.type_name in ("integer", "long"):
        return size
    return "x" * size


def forbidden(shape, kind, argument):
    if kind == "required":
        return OMITTED
    if kind == "min":
        return sample(shape, argument - 1)
    if kind == "max":
        return sample(shape, argument + 1)
    odd = "\u2603!"
    # Python lacks \p, but no class of letters or digits has a snowman.
    if kind == "pattern" and r"\p" not in argument and re.fullmatch(argument, odd):
        return ""
    return odd


def placed(shape, path, value):
    """Returns a value of the shape that has the given value at the path."""
    if not path:
        return value
    name = path[0]
    inner = placed(dict(children(shape))[name], path[1:], value)
    if shape.type_name == "list":
        return [inner]
    if shape.type_name == "map":
        return {inner: sample(shape.value)} if name == "#key" else {"k": inner}
    whole = {**sample(shape), name: inner}
    return {key: item for key, item in whole.items() if item is not OMITTED}


def in_uri(shape):
    return shape.serialization.get("location") == "uri"


def input_with(operation, path, value):
    shape = operation.input_shape
    whole = placed(shape, path, value)
    return {name: item for name, item in whole.items() if name == path[0] or in_uri(shape.members[name])}


def answer_to(client, operation, parameters):
    try:
        getattr(client, botocore.xform_name(operation.name))(**parameters)
    except botocore.exceptions.ClientError as refusal:
        return refusal.response["Error"]["Message"]
    return "accepted"


def probe(endpoint, action):
    service, operation = operation_of(action)
    config = botocore.config.Config(
        parameter_validation=False, retries={"total_max_attempts": 1}, proxies={}, s3={"addressing_style": "path"}
    )
    client = SESSION.create_client(
        service, "us-east-1", endpoint_url=endpoint, config=config,
        aws_access_key_id="sandbox", aws_secret_access_key="sandbox",
    )
    for path, shape, found in members_read(service, operation):
        for kind, argument in found.items():
            value = forbidden(shape, kind, argument)
            if in_uri(shape) and value in (OMITTED, ""):
                continue  # that is another URL, and so another operation
            if shape.serialization.get("location") == "querystring" and value == []:
                continue  # in a URL, an empty list is a missing one
            if operation.metadata["protocol"] == "query" and value == {}:
                continue  # and so is an empty map in a form
            parameters = input_with(operation, path, value)
            if len(path) > 1 and parameters[path[0]] in ({}, [{}]):
                continue  # a form cannot carry an empty structure
            answer = answer_to(client, operation, parameters)
            print(json.dumps({"Action": action, "Path": go_path(path), "Kind": kind, "Answer": answer}))


def table(action):
    for path, _, found in members_read(*operation_of(action)):
        rules = [rule_text(kind, argument) for kind, argument in found.items()]
        print(json.dumps({"Action": action, "Path": go_path(path), "Rules": rules}))


if sys.argv[1] == "table":
    for named in sys.argv[2:]:
        table(named)
else:
    for named in sys.argv[3:]:
        probe(sys.argv[2], named)
