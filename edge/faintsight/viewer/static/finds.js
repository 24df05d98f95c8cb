// The finds, their order, and the operator's place among them. It touches no element.
//
// A row keeps its place in `listed` until the operator asks for another arrangement, whatever arrives or is marked
// meanwhile. Otherwise a tap would land on another row than the one that was read.

const ORDERS = {
  oldest: (a, b) => a.number - b.number,
  newest: (a, b) => b.number - a.number,
  score: (a, b) => b.score - a.score || a.number - b.number,
  sightings: (a, b) => b.sightings - a.sightings || a.number - b.number,
};

export class Finds {
  all = new Map();
  listed = [];
  // Those that have arrived since the last arrangement and have not been looked at.
  fresh = new Set();
  #history = [];
  #cursors = new Map();

  constructor(outbox, { filter, chosen = null, seen = [] }) {
    Object.assign(this, { outbox, filter, chosen, seen: new Set(seen) });
  }

  get place() {
    return { filter: this.filter, chosen: this.chosen, seen: [...this.seen].filter((id) => this.all.has(id)) };
  }

  get current() {
    return this.all.get(this.chosen);
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  // Of the chosen class and run, whatever their verdict.
  inScope() {
    return [...this.all.values()].filter((find) => this.#inScope(find));
  }

  matching() {
    return [...this.all.values()].filter((find) => this.#matches(find));
  }

  isUnseen(find) {
    return !find.verdict && !this.seen.has(find.id);
  }

  // `gone` have been merged into others. Their rows stay, empty, until the next arrangement.
  update(rows, gone, cursor) {
    for (const id of gone) this.all.delete(id), this.fresh.delete(id);
    const arrived = [];
    for (const row of rows) {
      // An answer may have been overtaken by a later one, or be older than a verdict that is on its way.
      if (cursor < this.#cursors.get(row.id)) continue;
      this.#cursors.set(row.id, cursor);
      const { verdict } = this.outbox.waiting(row.id) ?? row;
      if (!this.all.has(row.id) || this.all.get(row.id).verdict !== verdict) arrived.push(row.id);
      this.all.set(row.id, { ...row, verdict });
    }
    if (!arrived.length) return;
    if (!this.listed.length) return this.arrange();
    const listed = new Set(this.listed);
    const added = arrived.filter((id) => !listed.has(id) && this.#matches(this.all.get(id)));
    for (const id of added) if (id !== this.chosen) this.fresh.add(id);
    if (this.filter.order === "oldest") this.listed = this.listed.concat(added);
  }

  arrange() {
    this.listed = this.#sorted(this.matching()).map((find) => find.id);
    this.fresh.clear();
  }

  firstFresh() {
    return this.#sorted([...this.fresh].map((id) => this.all.get(id)))[0]?.id;
  }

  choose(id) {
    this.chosen = id ?? null;
    if (!this.current) return;
    this.seen.add(id);
    this.fresh.delete(id);
  }

  // The neighbour in the list, and beyond its ends those that wait to be listed.
  beside(step) {
    const ids = this.#queue();
    const rank = ids.indexOf(this.chosen);
    return rank < 0 ? ids[0] : (ids[rank + step] ?? this.chosen);
  }

  // The next few that have no verdict, from the chosen one round the list.
  upcoming(most) {
    const ids = this.#queue();
    const start = ids.indexOf(this.chosen);
    const found = [];
    for (let step = 1; step <= ids.length && found.length < most; step++) {
      const find = this.all.get(ids[(start + step) % ids.length]);
      if (!find.verdict && find.id !== this.chosen) found.push(find);
    }
    return found;
  }

  setVerdict(id, verdict) {
    const find = this.all.get(id);
    if (!find || find.verdict === verdict) return;
    this.#history.push([id, find.verdict]);
    this.#set(find, verdict);
  }

  // Returns the id of the find whose verdict was taken back.
  undo() {
    const [id, verdict] = this.#history.pop() ?? [];
    if (this.all.has(id)) this.#set(this.all.get(id), verdict);
    return id;
  }

  #set(find, verdict) {
    find.verdict = verdict;
    this.seen.add(find.id);
    this.fresh.delete(find.id);
    this.outbox.put(find.id, "verdict", { tracks: find.tracks, verdict });
  }

  #queue() {
    const listed = new Set(this.listed);
    const waiting = this.#sorted(this.matching().filter((find) => !listed.has(find.id)));
    return this.listed.filter((id) => this.all.has(id)).concat(waiting.map((find) => find.id));
  }

  #sorted(finds) {
    return finds.sort(ORDERS[this.filter.order]);
  }

  #inScope(find) {
    const { label, run } = this.filter;
    return (!label || find.label === label) && (!run || find.runs.includes(run));
  }

  #matches(find) {
    return this.#inScope(find) && (!this.filter.show || this.filter.show === (find.verdict ?? "open"));
  }
}
