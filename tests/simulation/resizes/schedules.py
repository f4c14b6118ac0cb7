"""What one seed does to an app whose partitions are changed, and what must hold afterwards."""

from tests.simulation.resizes.log import KEYS, Log
from tests.simulation.resizes.threads import Thread
from tests.simulation.world import Violation, Weather, World

_NAMES, _SLOTS = ("a", "b", "c"), 4
_FAULTS_FOR_S, _SETTLES_WITHIN_S, _STEP_S = 14, 40, 0.25


class App:
    def __init__(self, world):
        draw = world.random
        self.world = world
        self.wanted = draw.randint(1, _SLOTS)
        self.merges_by_time = draw.random() < 0.5
        self.log = Log(world, self.wanted)
        self.homes = {slot: draw.choice(_NAMES) for slot in range(_SLOTS)}
        self.threads, self.profiles = {}, {}
        for name in _NAMES:
            self.start(name, self.wanted)

    def start(self, name, wanted):
        if name in self.threads:
            self.threads[name].is_alive = False
        self.threads[name] = thread = Thread(self, name, wanted)
        for slot in [slot for slot, home in self.homes.items() if home == name]:
            thread.take(slot)

    def edit(self):
        """Pods roll one at a time, and the next edit may come before the last has."""
        draw = self.world.random
        self.wanted = draw.randint(1, _SLOTS)
        self.world.note("spec", self.wanted)
        for name in _NAMES:
            self.world.after(draw.random(), lambda name=name: self.start(name, self.wanted))

    def strike(self):
        draw = self.world.random
        name, slot = draw.choice(_NAMES), draw.randrange(_SLOTS)
        match fault := draw.choice(["crash", "move", "move", "drop"]):
            case "crash":
                self.start(name, self.threads[name].wanted)
            case "move":
                self.homes[slot] = name
                self.threads[name].take(slot)
            case "drop":
                self.profiles.pop(name, None)
        self.world.note(name, f"meets the fault {fault}")

    def haunt(self, _step):
        """Just after a step, faults harm most, as do earlier steps that land again."""
        draw = self.world.random
        if draw.random() < 0.5:
            self.world.after(0, self.log.append, draw.choice(self.log.steps))
        if draw.random() < 0.4:
            self.world.after(draw.random() * 0.4, self.strike)

    def is_settled(self):
        log, resizes = self.log, self.log.resizes()
        return resizes.stage == "tidied" and log.count_of(resizes) == self.wanted and log.seen == log.sent


def run_schedule(seed, trace=None):
    """Returns how often each stage was reached."""
    world = World(seed, trace)
    draw, app = world.random, App(world)
    world.weather = Weather(loss=draw.choice([0, 0.1]), long_delay=draw.choice([0, 0.005, 0.03]))
    faults, edits = draw.choice([0, 0.1, 0.5]), draw.choice([0, 0.02, 0.08])
    world.after(1, app.edit)
    if draw.random() < 0.7:
        app.log.after_append = app.haunt
    while world.now < _FAULTS_FOR_S:
        for _ in range(draw.randint(0, 4)):
            app.log.feed(draw.randrange(KEYS))
        if draw.random() < faults:
            app.strike()
        if draw.random() < edits:
            app.edit()
        world.run_until(world.now + _STEP_S)
    world.weather, app.log.after_append = Weather(), lambda step: None
    world.run_until(world.now + 1)
    _settle(app)
    # A count that was lost shows in the next.
    for key in range(KEYS):
        app.log.feed(key)
    _settle(app)
    return app.log.reached


def _settle(app):
    deadline = app.world.now + _SETTLES_WITHIN_S
    while not app.is_settled():
        if app.world.now > deadline:
            lost = app.log.sent - app.log.seen
            raise Violation(f"at the stage {app.log.resizes().stage}, with lost records: {dict(lost)}")
        app.world.run_until(app.world.now + _STEP_S)
