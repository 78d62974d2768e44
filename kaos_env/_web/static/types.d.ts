// The data that Python gives the page. The Python class or function of each type describes its fields.

/** `Event` in `_core/narration.py`. A seat of -1 means nobody. */
interface GameEvent {
  kind: string;
  text: string;
  seat: number;
  other: number;
  pawn: number;
  path: number[];
  note: string;
  count: number;
  gave: number[];
  got: number[];
  seconds: number;
}

/** `Frame` in `_core/narration.py`, with what `story.py` and `page.py` add. */
interface Frame<Position = unknown> {
  round: number;
  title: string;
  position: Position;
  events: GameEvent[];
  earlier: GameEvent[];
  step: number;
  notice: string;
  next?: Record<string, [percent: number, action: string][]>;
}

type Findable = Record<string, string[]>;
type Point = [x: number, y: number];

/** `SeatRow` in `kaos/_narrator.py`. */
interface SeatRow {
  progress: number;
  picture: number;
  cards: number[] | null;
  offered: number[];
  received: number[];
  refused: number[];
  sets: number[];
  outcome: "" | "bonus" | "penalty";
  outlook: string;
}

/** `TableView` in `kaos/_narrator.py`. */
interface KaosPosition {
  rows: SeatRow[];
  ticks_left: number;
  first_mover: number;
  revealed: boolean;
  chooser: number;
  winner: number;
}

/** `KaosNarrator.board`. */
interface KaosBoard {
  view: "kaos";
  motifs: string[];
  lanes: number[][];
  ticks: number;
  spread: number;
  seconds: number;
  bonus: number;
  push: number;
  findable: Findable;
}

/** `RaceView` in `spin_race/_narrator.py`. */
interface RacePosition {
  squares: number[];
  holder: number;
  may_pass: boolean;
  winner: number;
  scores: number[];
  dish: Point[];
  direction: number;
  motion: Point[][];
}

/** `RaceNarrator.board`. */
interface RaceBoard {
  view: "race";
  track: string;
  jump: number;
  radii: [dish: number, top: number, ball: number, pit: number];
  pits: [centre: Point, label: string][];
  start: Point[];
  spins: { strength: string; clockwise: boolean; mean: number }[];
  findable: Findable;
}

type Board = KaosBoard | RaceBoard;

/** `describe_game` in `story.py`. */
interface GameData {
  title: string;
  introduction: string[];
}

/** `replay_page` in `page.py`. */
interface ReplayData extends GameData {
  board: Board;
  names: string[];
  people: number[];
  hinted: number[];
  viewer: number | null;
  seed: string | null;
  length: number;
  speed: number;
  frames: string;
}

/** A seat's page, from `Server` in `kaos_train/_live/server.py`. */
interface LiveData extends GameData {
  notes: string[];
  people: number[];
  timed: boolean;
  hints: boolean;
  choiceSeconds: number;
  awaySeconds: number;
  maxName: number;
  seat: number;
}

/** The page with all the links, from the same class. */
interface InvitationsData {
  title: string;
  seats: { seat: number; link: string; qr: string }[];
  local: boolean;
}

/** `Person.publish` in `kaos_train/_live/people.py`. */
interface Update {
  type: "update";
  prompt: number;
  kind: "lobby" | "watch" | "countdown" | "tick" | "confirm" | "choose";
  waiting: number[];
  away: number[];
  running: boolean;
  paused: boolean;
  names: string[];
  result: { winner: number | null; seed: string; saved: boolean } | null;
  turn: number;
  hint: { text: string; action?: number | null } | null;
  action: number;
  refused: number[];
  seconds: number;
  board?: Board;
  frames?: Frame[];
}

/** The messages in `kaos_train/_live/messages.py`. */
type Message =
  | { type: "ready"; prompt: number; name?: string }
  | { type: "select"; turn: number; action: number; refused: number[] }
  | { type: "hint" | "pause" | "resume" | "start" };

// What each game's scripts provide.

/** A drawing of a game's board. */
interface View {
  element: HTMLElement;
  /** An emblem for the page's header. */
  emblem: Element;
  /** Draw a frame as it stands after its first `told` events. */
  show(frame: Frame, told: number): void;
  /** Animate the event that was last told. */
  animate(frame: Frame, event: GameEvent, milliseconds: number): void;
  /** Show how many seconds of the current tick are left. */
  showClock?(secondsLeft: number): void;
}

/** The buttons with which a person plays a game. */
interface Controls {
  element: HTMLElement;
  /** Show the buttons for a frame and the table's status. */
  update(frame: Frame, update: Update): void;
  /** Select the action that a hint suggests. */
  follow(action: number): void;
}

/** What `Controls` can do. */
interface Actions {
  select(action: number, refused: number[]): void;
  explain(text: string): void;
}
