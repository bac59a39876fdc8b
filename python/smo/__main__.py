from smo._command import main

raise SystemExit(main())
