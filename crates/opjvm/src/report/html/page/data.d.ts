// What the Rust files one folder up write, and explain. A number that refers to something is its index.

export interface Overview {
  commands: string[];
  events: RecordedEvent[];
  firstShown: string;
  warnings: string[];
  kinds: { name: string; tier: string; colour: string; isJava: boolean; isClass: boolean; isWait: boolean }[];
  findings: Finding[];
  clock: ClockData | null;
  markers: Markers;
  changes: Changes | null;
}

export interface RecordedEvent {
  name: string;
  unit: string;
  weight: number;
}

export interface Finding {
  kind: string;
  text: string;
  event: string;
  range: [from: number, to: number] | null;
  method: string | null;
}

export interface ClockData {
  tick: number;
  last: number;
  date: number | null;
  offsets: [from: number, seconds: number][];
  isStore: boolean;
  isPartOfStore: boolean;
}

export interface Markers {
  pauses: [start: number, length: number][];
  compilations: [time: number, method: number, tier: number][];
  names: string[];
  isPartial: boolean;
}

export interface Changes {
  totals: string | null;
  verdicts: Verdicts[];
  top: number | null;
  isByTotal: boolean;
}

export interface Verdicts {
  hasIdle: boolean;
  hasJvm: boolean;
  noRealChange: string | null;
  methods: (MethodName & { self: number | null; total: number | null })[];
}

/** Of one event. */
export interface Data {
  /** One, or for a comparison two. */
  recordings: Recording[];
  note: string | null;
  isThinned: boolean;
  functions: Method[];
  lines: string[];
  frames: [method: number, line: number | null, kind: number][];
  nodes: { frame: number[]; rise: number[] };
  threads: { name: string; pool: string; pid: number; recording: number; role: JvmRole }[];
  rows: Record<"nodeStep" | "thread" | "startStep" | "length" | "part" | "instruction" | "samples" | "weight", number[]>;
  period: [start: number, end: number] | null;
  heat: Heat | null;
  listings: Listing[];
  held: { sites: Site[]; note: string | null } | null;
}

export interface Recording {
  sampling: string;
  filters: string[];
  period: string | null;
  lostPercent: number | null;
  warnings: string[];
  hasMachineCode: boolean;
}

export interface MethodName {
  name: string;
  parameters: string;
  library: string;
}

export interface Method extends MethodName {
  isOwn: boolean;
  /** Of a thread that runs it. */
  role: JvmRole;
}

export type JvmRole = "compiler" | "sweeper" | "collector" | null;

export interface Heat {
  start: number;
  cellLength: number;
  cellsInColumn: number;
  unit: number;
  cells: number[];
}

export interface Listing {
  name: string;
  tier: string;
  runs: { frames: number[]; instructions: Instruction[] }[];
}

export interface Instruction {
  number: number;
  address: string;
  text: string;
  target: string | null;
}

export interface Site {
  label: string;
  method: string | null;
  bytes: number;
  sparkline: string;
  verdict: string;
  ages: string;
}
