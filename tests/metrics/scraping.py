from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import wait_for


def families(daemon):
    return list(text_string_to_metric_families(daemon.http.get("/metrics").raise_for_status().text))


def value(daemon, name, **labels):
    """The sum of the series that have these labels. There must be one."""
    found = [
        sample.value
        for family in families(daemon)
        for sample in family.samples
        if sample.name == f"agentwatchd_{name}" and labels.items() <= sample.labels.items()
    ]
    assert found, f"no series {name} {labels}"
    return sum(found)


def wait_for_value(daemon, wanted, name, **labels):
    wait_for(lambda: value(daemon, name, **labels) == wanted, what=f"{name} {labels} to be {wanted}")
