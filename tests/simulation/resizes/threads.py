"""Threads that go by the real rules of a resize, with tasks that only count. They may pause at any wait."""

from headrace._compile.evolution.resizes import Home
from headrace._kafka.ownership.records import Profile
from headrace._kafka.resizing import rules
from headrace._kafka.resizing.rules import Crew, Mark, Sight
from headrace.model.report import PartitionChange
from tests.simulation.resizes.log import HOP, KEYS, NARROW, SOURCE, STORE, Transaction, counted

_PAUSE_S = 0.1


class Thread:
    """One build of a thread, on the topics that the lineage gave it then."""

    def __init__(self, app, name, wanted):
        self.name, self.wanted = name, wanted
        self.is_alive = True
        self._app, self._world, self._log = app, app.world, app.log
        self.resizes = self._log.resizes()
        self._generation = self.resizes.generations.get(STORE, 0)
        self._count = self._log.count_of(self.resizes)
        self._shape = f"{self._generation}: {self._count} to {wanted}" if wanted != self._count else ""
        self._places = [(topic, n) for topic in (SOURCE, HOP) for n in range(NARROW)]
        self._places += [(counted(self._generation), n) for n in range(self._count)]
        self.spawn(self._watch())

    def spawn(self, work):
        if self.is_alive and (seconds := next(work, False)) is not False:
            self._world.after(seconds or self._world.delay(), self.spawn, work)

    def take(self, slot):
        self._log.owners[slot] = owner = object()
        for place in self._places:
            if place[1] == slot:
                self.spawn(self._task(place, owner))

    @property
    def _is_fit(self):
        return not self.resizes.is_under_way or self._shape == self.resizes.shape

    def _append(self, step):
        """It may land late, and again."""
        for _ in range(self._world.random.choice([1, 1, 2])):
            self._world.send(self._log.append, step)

    def _hear(self):
        now, built = self._log.resizes(), self.resizes
        if built.is_under_way:
            fits = now.is_under_way and now.generation == built.generation
        else:
            fits = now.generations == built.generations and (not now.is_under_way or now.shape == self._shape)
        if fits:
            self.resizes = now
        elif self.is_alive:
            self._app.start(self.name, self.wanted)
        return self.is_alive

    def _watch(self):
        marks, number, changed_at, stepped_at = None, 0, 0, 0
        while True:
            yield self._world.random.choice([_PAUSE_S] * 9 + [1.0])
            if not self._hear():
                return
            resizes = self.resizes
            if not self._is_fit:
                self._append(resizes.step("calledOff"))
                continue
            slots = frozenset(slot for slot, name in self._app.homes.items() if name == self.name)
            vetted = (resizes.last.number, slots)
            self._app.profiles[self.name] = Profile(self.name, 0, (), resize=self._shape, vetted=vetted)
            # Any thread may take itself for the planner.
            if self._world.random.random() < 0.5:
                continue
            crew = Crew([*self._app.profiles.values()], is_whole=True)
            yield None
            before, marks = marks, {place: self._log.marks[place] for place in self._places}
            yield None
            now = self._world.now
            changed_at = now if marks != before or resizes.last.number != number else changed_at
            stepped_at, number = now if resizes.last.number != number else stepped_at, resizes.last.number
            # Time runs fast, so that switches are given up too.
            sight = Sight(marks, self._ends(self._places), 15 * (now - changed_at), 15 * (now - stepped_at))
            if stage := rules.next_stage(resizes, self._shape, crew, sight):
                yield None
                self._append(self._step(resizes, stage))

    def _ends(self, places):
        return {place: len(self._log.topics[place]) for place in places if place[0] != SOURCE}

    def _step(self, resizes, stage):
        match stage:
            case "copying":
                changes = (PartitionChange(*STORE, self._count, self.wanted),)
                return resizes.step(stage, shape=self._shape, changes=changes)
            case "following" if resizes.is_switching:
                return resizes.step(stage, why="it took too long")
            case "draining" if self._app.merges_by_time:
                ends = [len(self._log.topics[SOURCE, number]) for number in range(NARROW)]
                return resizes.step(stage, cut={SOURCE: ends})
            case "switched":
                return resizes.step(stage, homes=(Home("", "", self.wanted),))
            case "tidied":
                self._log.delete(resizes.leftovers[STORE])
        return resizes.step(stage)

    def _task(self, place, owner):
        log, draw = self._log, self._world.random
        yield None
        mark = log.marks[place]
        yield None
        if not (self._hear() and self._is_fit):
            return
        while rules.must_stay_closed(self.resizes, {place: mark}, self._ends([place])):
            step = self.resizes.last
            yield _PAUSE_S
            if step.stage == "vetting":
                log.commit(owner, Transaction(place, mark._replace(step=step.number)))
        has_store = place[0] == counted(self._generation)
        rows = dict(log.stores[self._generation, place[1]]) if has_store else {}
        offset, has_just_started = mark.offset, True
        while True:
            resizes, work = self.resizes, Transaction(place)
            limit = rules.limit_of(resizes, place, place[0] == SOURCE)
            records = log.topics[place][offset:limit][: draw.randint(1, 8)]
            offset += len(records)
            is_done = True
            if has_store:
                is_done = self._copy_a_page(work, rows)
                # A step may count by itself: as it is started, and when a timer fires.
                if rows and (has_just_started or (not resizes.is_frozen and draw.random() < 0.2)):
                    records = [(draw.choice([*rows]), None), *records]
                self._count_in(work, rows, records)
            elif place[0] == SOURCE:
                work.records = [((HOP, key // 2 % NARROW), (key, number)) for key, number in records]
            else:
                topic = counted(self._generation)
                work.records = [((topic, key % self._count), (key, number)) for key, number in records]
            work.mark = Mark(resizes.last.number, is_done, offset)
            # A restore comes before the first commit.
            yield draw.random() if has_just_started else None
            has_just_started = False
            if not log.commit(owner, work):
                return
            yield _PAUSE_S

    def _copy_a_page(self, work, rows):
        """Returns whether the store has been copied."""
        if not self.resizes.is_under_way:
            return True
        generation = self.resizes.generation
        noted, start = self._log.copied_to.get(work.place, (0, 0))
        start = start if noted == generation else 0
        page = [key for key in range(start, start + 3) if key in rows]
        work.rows += [(generation, key % self.wanted, key, rows[key]) for key in page]
        work.copied_to = (generation, min(KEYS, start + 3))
        return start >= KEYS

    def _count_in(self, work, rows, records):
        for key, number in records:
            rows[key] = count = rows.get(key, 0) + 1
            work.results.append((key, count, number))
            work.rows.append((self._generation, work.place[1], key, count))
            if self.resizes.is_under_way:
                work.rows.append((self.resizes.generation, key % self.wanted, key, count))
