"""A plain, slow reading of the rules of Kaos and Super Kaos. It imports nothing of ours.

Chance comes from outside: each deal, and for each tick the order of the shuffled players and
whether the sand ran out.
"""

from collections import Counter

W = [0, 1, 7, 2, 6, 3, 5, 4]
BOARD = [[(W[j % 8] + lane) % 8 for j in range(16)] for lane in range(8)]


class Player:
    def __init__(self, counts, lane, progress):
        self.cards = cards_of(counts)
        self.lane = lane
        self.progress = progress
        self.ring = len(lane) - 1
        self.home = 2 * len(lane) - 2
        self.picture = None
        self.call = []
        self.accepts = set()
        self.last_swap = None
        self.ticks_since_swap = 0

    def motif_at(self, progress):
        return self.lane[progress if progress <= self.ring else self.home - progress]

    def slots(self):
        return sorted(self.cards, key=lambda m: (m != self.picture, -self.cards.count(m), m))

    def cards_in(self, action):
        return [motif for slot, motif in enumerate(self.slots()) if action >> slot & 1]

    def has_bonus_set(self):
        return any(n >= 3 for motif, n in Counter(self.cards).items() if motif != self.picture)

    def forward(self, steps):
        self.progress = min(self.progress + steps, self.home)

    def back(self, steps):
        self.progress = max(self.progress - steps, self.ring if self.progress >= self.ring else 0)


def counts(cards):
    return [cards.count(motif) for motif in range(8)]


def cards_of(counts):
    return [motif for motif, count in enumerate(counts) for _ in range(count)]


class PlainKaos:
    def __init__(
        self,
        position,
        super_kaos,
        ticks_per_round=15,
        board=BOARD,
        bonus_steps=2,
        push_steps=2,
        penalty_steps=2,
        bonus_from=4,
        sand_spread=0,
        redeal="never",
    ):
        seats = zip(position["hands"], position["lanes"], position["progress"], strict=True)
        self.players = [Player(hand, board[lane], progress) for hand, lane, progress in seats]
        self.n = len(self.players)
        self.super_kaos = super_kaos
        self.ticks, self.sand_spread, self.redeal = ticks_per_round, sand_spread, redeal
        self.bonus_steps, self.push_steps = bonus_steps, push_steps
        self.penalty_steps, self.bonus_from = penalty_steps, bonus_from
        self.went_forward = False
        self.first_mover = position["first_mover"]
        self.winner = None
        self.shown = None
        self.to_move = []
        self.begin_round()
        self.ticks_left = position["ticks_left"]

    def rivals(self, seat):
        return [(seat + k) % self.n for k in range(1, self.n)]

    def begin_round(self):
        self.ticks_left = self.ticks
        for seat, player in enumerate(self.players):
            player.picture = player.motif_at(player.progress)
            player.call = []
            player.accepts = set(self.rivals(seat))

    def legal_actions(self, seat):
        """The actions that the mask shows."""
        if self.winner is not None:
            return [0]
        if self.ticks_left == 0:
            return [271 + k for k in range(self.n)] if seat == self.to_move[0] else [0]
        offers = {}
        for action in range(256):
            offers.setdefault(tuple(self.players[seat].cards_in(action)), action)
        only = [256 + k for k in range(1, self.n)]
        switch = [263 + k for k in range(1, self.n)]
        return [*sorted(offers.values()), 256, *only, *switch]

    def step(self, actions, shuffled, sand_ran_out, new_deal):
        """`new_deal` is called for the hands if the rules ask for a redeal."""
        if self.ticks_left == 0:
            self.choose(actions[self.to_move[0]])
        else:
            self.tick(actions, shuffled, sand_ran_out)
        if self.ticks_left == 0:
            self.move_until_a_choice(new_deal)

    def tick(self, actions, shuffled, sand_ran_out):
        for seat, (player, action) in enumerate(zip(self.players, actions, strict=True)):
            if action < 256:
                player.call = player.cards_in(action)
            elif action == 256:
                player.accepts = set(self.rivals(seat))
            elif action <= 263:
                player.accepts = {(seat + action - 256) % self.n}
            else:
                player.accepts ^= {(seat + action - 263) % self.n}
            player.ticks_since_swap += player.last_swap is not None
        unmatched = [seat for seat in shuffled if self.players[seat].call]
        while unmatched:
            seat = unmatched.pop(0)
            for other in unmatched:
                if self.match(seat, other):
                    unmatched.remove(other)
                    self.swap(seat, other)
                    break
        self.ticks_left -= 1
        played = self.ticks - self.ticks_left
        if sand_ran_out:
            assert played >= self.ticks - self.sand_spread
            self.ticks_left = 0
        else:
            assert played < self.ticks
        if self.ticks_left == 0:
            self.went_forward = False
            self.shown = [counts(player.cards) for player in self.players]
            self.to_move = [self.first_mover, *self.rivals(self.first_mover)]

    def match(self, a, b):
        one, two = self.players[a], self.players[b]
        return len(one.call) == len(two.call) and b in one.accepts and a in two.accepts

    def swap(self, a, b):
        one, two = self.players[a], self.players[b]
        for player, partner, gave, got in (
            (one, b, one.call, two.call),
            (two, a, two.call, one.call),
        ):
            for card in gave:
                player.cards.remove(card)
            player.cards += got
            player.last_swap = (partner, counts(gave), counts(got))
            player.call, player.ticks_since_swap = [], 0

    def choose(self, action):
        seat = self.to_move.pop(0)
        player = self.players[seat]
        steps = min(player.cards.count(player.picture), 5)
        if action == 271:
            steps += self.bonus_steps
        else:
            self.players[(seat + action - 271) % self.n].back(self.push_steps)
        player.forward(steps)
        self.went_forward = True
        if player.progress == player.home:
            self.winner = seat

    def move_until_a_choice(self, new_deal):
        while self.to_move and self.winner is None:
            player = self.players[self.to_move[0]]
            pictures, before = player.cards.count(player.picture), player.progress
            if not self.super_kaos:
                player.forward(pictures)
            elif not player.has_bonus_set():
                player.forward(min(pictures, 5))
            elif pictures >= self.bonus_from:
                return
            elif pictures >= 1:
                player.back(self.penalty_steps)
            self.went_forward |= player.progress > before
            if player.progress == player.home:
                self.winner = self.to_move[0]
            self.to_move.pop(0)
        if self.winner is None:
            self.first_mover = (self.first_mover + 1) % self.n
            self.begin_round()
            if self.redeal == "each_round" or (
                self.redeal == "when_stuck" and not self.went_forward
            ):
                self.deal_again(new_deal())

    def deal_again(self, hands):
        self.shown = None
        for player, hand in zip(self.players, hands, strict=True):
            player.cards, player.last_swap = cards_of(hand), None
            player.ticks_since_swap = 0
            assert len(player.cards) == 8
        assert counts([card for player in self.players for card in player.cards]) == [self.n] * 8
