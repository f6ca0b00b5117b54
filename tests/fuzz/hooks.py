"""Runs inside Schemathesis. Made-up ids and headers would stop nearly every request at the door."""

import json
import os
import random
import uuid

import schemathesis

REAL_IDS = json.loads(os.environ["FUZZ_REAL_IDS"])
CHANCE = random.Random(0)


@schemathesis.hook
def before_call(context, case, kwargs):
    if CHANCE.random() < 0.8:
        case.path_parameters = {name: REAL_IDS.get(name, made_up) for name, made_up in case.path_parameters.items()}
        if isinstance(case.body, dict):
            case.body = {name: REAL_IDS.get(name, made_up) for name, made_up in case.body.items()}
        case.headers.pop("Lagrange-Workspace", None)
        case.headers["Idempotency-Key"] = str(uuid.uuid4())
