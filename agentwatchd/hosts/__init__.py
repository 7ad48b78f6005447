"""One module or package per host. Each has `create(context) -> Host`; see `base.Host`."""
