"""``python -m gemanrestore``."""

from gemanrestore.cli import main

raise SystemExit(main())
