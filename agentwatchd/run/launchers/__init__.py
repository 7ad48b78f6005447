"""One module per host, each with a function `launch`. `agentwatchd.run.launcher` shows how to write one."""
