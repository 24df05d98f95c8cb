from faintsight.cli.main import main

raise SystemExit(main())
