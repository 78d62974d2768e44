"""A plain, slow reading of the rules of the spinning-top race. It imports nothing of ours.

Chance comes from outside: the first holder, the ages, and the scores of each spin.
"""

TRACK = "...G..B..R.." * 5
WAIT, SPINS, PASS = 0, list(range(1, 9)), 9


class PlainRace:
    def __init__(self, position, track=TRACK):
        self.track = track
        self.squares = list(position["squares"])
        self.age_rank = list(position["age_rank"])
        self.holder = position["holder"]
        self.passes = position["passes"]
        self.n = len(self.squares)
        self.winner = None
        self.happened = set()

    def colour(self, square):
        return self.track[square - 1] if 1 <= square <= len(self.track) else "."

    def legal_actions(self, seat):
        if seat != self.holder:
            return [WAIT]
        return SPINS if self.passes == self.n - 1 else [*SPINS, PASS]

    def pass_the_top(self):
        self.holder = (self.holder + 1) % self.n
        self.passes += 1

    def order(self, scores):
        return sorted(range(self.n), key=lambda s: (-scores[s], -self.squares[s], self.age_rank[s]))

    def spin(self, scores):
        for seat in self.order(scores):
            if scores[seat] > 0 and self.winner is None:
                self.move(seat, scores[seat])
        self.holder = (self.holder + 1) % self.n
        self.passes = 0

    def move(self, seat, score):
        reached = self.squares[seat] + score
        if reached > len(self.track):
            self.squares[seat] = len(self.track) + 1
            self.winner = seat
            return
        colour = self.colour(reached)
        self.happened.add(colour)
        if colour == "B":
            return
        end = reached + {"G": 4, "R": -4, ".": 0}[colour]
        self.squares[seat] = end
        for other in range(self.n):
            if other != seat and self.squares[other] == end:
                self.bump(other)

    def bump(self, seat):
        behind = range(1, self.squares[seat])
        free = [s for s in behind if self.colour(s) == "." and s not in self.squares]
        self.squares[seat] = max(free, default=0)
        self.happened.add("bump")
