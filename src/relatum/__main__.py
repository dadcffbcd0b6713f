from relatum.cli import main

raise SystemExit(main())
