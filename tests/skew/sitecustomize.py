"""Python imports this as it starts, in the processes that `tests.stack.skewed_clock` gives a wrong clock."""

import os
import time

import time_machine

time_machine.travel(time.time() + float(os.environ["CLOCK_SKEW_SECONDS"])).start()
