"""Checks template.yaml with cfn-lint and AWS's SAM translator, offline.

Each set of parameters is translated as `sam deploy` would have it translated.
cfn-lint then checks the result, with those parameters in force.
"""

import copy
import json
import os
import sys
from pathlib import Path

os.environ["AWS_DEFAULT_REGION"] = "us-east-1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

from cfnlint.api import lint
from samtranslator.model.exceptions import InvalidDocumentException
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

TEMPLATE = Path(__file__).resolve().parent.parent / "template.yaml"

CASES = {
    "defaults": {},
    "no HTTP": {"HttpApis": "false"},
    "a rule to the queue": {"IotTopicFilter": "devices/+/telemetry"},
    "a stream on demand": {"TelemetryStream": "ON_DEMAND"},
    "every option": {
        "DeviceField": "serial",
        "TimeField": "meta.at",
        "Timezone": "Europe/Berlin",
        "MinShards": 10,
        "RetentionDays": 90,
        "MaxDeviceRate": 5,
        "Writers": 20,
        "LedgerConcurrency": 10,
        "CounterReceiptDays": 90,
        "OrderEventBus": "orders",
        "ReserveConcurrency": "true",
        "TelemetryBillingMode": "PROVISIONED",
        "TelemetryWarmWriteUnits": 12000,
        "LedgerWarmWriteUnits": 40000,
        "IotTopicFilter": "devices/+/telemetry",
        "TelemetryStream": "PROVISIONED",
        "StreamShards": 8,
        "ContributorInsights": "THROTTLED_KEYS",
        "AlarmTopicArn": "arn:aws:sns:us-east-1:000000000000:alarms",
    },
}


def translate(source, parameters):
    template = copy.deepcopy(source)
    for name, value in parameters.items():
        template["Parameters"][name]["Default"] = value
    for resource in template["Resources"].values():
        if resource["Type"] == "AWS::Serverless::Function":
            resource["Properties"]["CodeUri"] = "s3://bucket/code.zip"  # as after `sam package`
    return Translator({}, Parser()).translate(template, {})


def problems(text):
    yield from (f"as written: {match}" for match in lint(text))
    source = yaml_parse(text)
    for case, parameters in CASES.items():
        try:
            translated = translate(source, parameters)
        except InvalidDocumentException as error:
            yield from (f"{case}: {cause.message}" for cause in error.causes)
            continue
        yield from (f"{case}: {match}" for match in lint(json.dumps(translated, indent=1)))
        for name, resource in translated["Resources"].items():
            if resource["Type"] == "AWS::IAM::Role" and name not in source["Resources"]:
                yield f"{case}: SAM added the role {name}"
            if resource["Type"] == "AWS::Lambda::Permission" and resource["Properties"]["Principal"] == "*":
                yield f"{case}: {name} lets anyone invoke a function"


if __name__ == "__main__":
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else TEMPLATE
    found = list(problems(path.read_text()))
    print("\n".join(found) or f"{path.name} is valid with: {', '.join(CASES)}")
    sys.exit(bool(found))
