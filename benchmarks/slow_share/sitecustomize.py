"""With this folder on PYTHONPATH, opening a TIFF waits as it would on a distant share."""

import sys
import time

DELAY_SECONDS = 0.02


def wait(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".tif"):
        time.sleep(DELAY_SECONDS)


sys.addaudithook(wait)
