// Tells the program's own work from the JVM's, and finds the frames that only launch a thread.

/** @import { Data, JvmRole, Overview } from "./data.d.ts" */

export const Role = { JAVA: 0, OTHER: 1, GC: 2, JIT: 3 };

const SHOWN_AS = { compiler: Role.JIT, sweeper: Role.JIT, collector: Role.GC };
const THREAD_START = /^(_*clone3?|start_thread|\[lib(c|pthread)[.-].*\]|thread_native_entry|java_start|Thread::call_run|JavaThread::(run|thread_main_inner))$/;

export class Roles {
  /**
   * @param {Data} data
   * @param {Overview["kinds"]} kinds
   * @param {{parent: Int32Array, method: Int32Array, kind: Uint8Array}} nodes
   */
  constructor({ functions, threads }, kinds, { parent, method, kind }) {
    /** @type {(it: {role: JvmRole}) => number} */
    const shownRole = ({ role }) => role ? SHOWN_AS[role] : Role.OTHER;
    const ofMethod = functions.map(shownRole);
    const startsThread = functions.map(({ name }) => THREAD_START.test(name));
    const isIncomplete = functions.map(({ name }) => name === "[incomplete]");
    this.ofThread = threads.map(shownRole);
    /** The outermost frame that tells anything decides. */
    this.ofNode = new Uint8Array(parent.length).fill(Role.OTHER);
    this.isBeforeJava = new Uint8Array(parent.length).fill(1);
    this.isThreadStart = new Uint8Array(parent.length).fill(1);
    /** What a node hangs from if the launchers above it are folded: the lock that a holder's stack begins with, or the root. */
    this.anchor = new Int32Array(parent.length);
    for (let node = 1; node < parent.length; node++) {
      const above = parent[node], { isJava, tier } = kinds[kind[node]];
      this.ofNode[node] = this.ofNode[above] !== Role.OTHER ? this.ofNode[above] : isJava ? Role.JAVA : ofMethod[method[node]];
      const isLock = above === 0 && tier === "lock", isFirst = above === this.anchor[above];
      this.anchor[node] = isLock ? node : this.anchor[above];
      this.isBeforeJava[node] = Number((isFirst || this.isBeforeJava[above] === 1) && !isJava && !isLock && !isIncomplete[method[node]]);
      this.isThreadStart[node] = Number((isFirst || this.isThreadStart[above] === 1) && startsThread[method[node]]);
    }
  }

  /**
   * A stack says more than a thread's name, so the name counts only where the stack tells nothing.
   * @type {(node: number, thread: number) => number}
   */
  of(node, thread) {
    return this.ofNode[node] === Role.OTHER ? this.ofThread[thread] : this.ofNode[node];
  }

  /**
   * @param {number} node
   * @param {number} role of the samples that pass through it
   */
  isLauncher(node, role) {
    return (role === Role.JAVA ? this.isBeforeJava : this.isThreadStart)[node] === 1;
  }
}
