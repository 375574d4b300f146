from wgslock.tasks import *
