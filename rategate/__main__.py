from rategate.cli import main

raise SystemExit(main())
