// The records that a page has, oldest first: those of its stream, and older pages as they are needed.

import { get, reasonOf } from "./api.js";

const SPARE = 5000; // A page that stays open keeps this many more than its reader has asked for.
const RETRY_AFTER = 5000;

export class History {
  records = []; // Replaced on each change, so that what is computed from it can be kept until then.
  failure = null;
  #most = SPARE;
  #isLoading = false;

  constructor({ team, member }, hasOlder, redraw) {
    Object.assign(this, { whose: member ? { team, member } : { team }, hasOlder, redraw });
  }

  add(newer) {
    if (!newer.length) return;
    this.records = this.records.concat(newer);
    if (this.records.length <= this.#most || this.#isLoading) return;
    [this.records, this.hasOlder] = [this.records.slice(-this.#most), true];
  }

  /** A drawing that lacks something calls this, and is drawn again when the next page has come. */
  async needOlder() {
    if (!this.hasOlder || this.#isLoading) return;
    this.#isLoading = true;
    try {
      const older = await get("older", { ...this.whose, before: this.records[0].seq });
      [this.records, this.hasOlder, this.failure] = [
        older.records.concat(this.records),
        older.has_older,
        null,
      ];
      this.#most = this.records.length + SPARE;
    } catch (error) {
      this.failure = reasonOf(error);
      await new Promise((wake) => setTimeout(wake, RETRY_AFTER));
    }
    this.#isLoading = false;
    this.redraw();
  }

  get progress() {
    return this.failure ? `Older records could not be loaded: ${this.failure}` : "Loading older records…";
  }
}
