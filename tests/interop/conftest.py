"""Makes the tests independent of how pytest was started."""

import signal

# A shell starts a background job with SIGINT ignored, and our children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
