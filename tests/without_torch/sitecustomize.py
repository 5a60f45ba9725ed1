"""On PYTHONPATH, this folder hides torch. transformers then imports in a third of the time."""

import sys

sys.modules["torch"] = None
