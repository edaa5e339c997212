// What `data.rs` writes. A number that refers to something is its index.

export interface Data {
  /** One, or for a comparison two. */
  recordings: Recording[];
  notes: string[];
  kinds: { name: string; tier: string; colour: string; isJava: boolean; isClass: boolean }[];
  functions: Method[];
  lines: string[];
  frames: [method: number, line: number | null, kind: number][];
  nodes: { frame: number[]; rise: number[] };
  threads: { name: string; pid: number; recording: number; role: JvmRole }[];
  /** If so, whatever the script calls samples is bytes. */
  isInBytes: boolean;
  unit: number;
  rows: { nodeStep: number[]; thread: number[]; slice: number[]; instruction: number[]; count: number[] };
  timeline: { nanoseconds: number; first: number; slices: number } | null;
  listings: Listing[];
  held: { sites: Site[]; note: string | null } | null;
  changes: [method: number, Change][] | null;
}

export interface Recording {
  command: string;
  summary: string;
  event: string | null;
  lostPercent: number | null;
  incompletePercent: number;
  warnings: string[];
  hasMachineCode: boolean;
}

export interface Method {
  name: string;
  parameters: string;
  library: string;
  isOwn: boolean;
  /** Of a thread that runs it. */
  role: JvmRole;
}

export type JvmRole = "compiler" | "sweeper" | "collector" | null;

export interface Listing {
  name: string;
  tier: string;
  runs: { frames: number[]; region: number; instructions: Instruction[] }[];
}

export interface Instruction {
  number: number;
  address: string;
  text: string;
  target: string | null;
}

export interface Site {
  label: string;
  bytes: number;
  sparkline: string;
  verdict: string;
  ages: string;
}

export interface Change {
  self: Shares;
  total: Shares;
}

/** In percent, or in bytes. */
export type Shares = [before: number, after: number, isReal: boolean];
