from agentwatchd.cli import main

main()
