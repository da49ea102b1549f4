import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../../dist/system/eventually.js';
import { photosOf } from '../../support/worker-process.content.js';
import { type Line, persist, sendSurely, unlessClosed } from './line.js';
import type { Role, SentMessage, ThreadLog } from './logs.js';
import type { Operator } from './operator.js';
import type { Random } from './random.js';
import { isUpgraded, makesWayForFlood, PHOTO_BYTES } from './stage.js';

/** It keeps pace with the thread's steps, but goes on writing to one that is stalled. */
const PATIENCE_MS = 8000;

const MOVES = { steer: 52, burst: 14, edit: 7, withdraw: 7, resend: 6, prompt: 4, pause: 6, interrupt: 4 };
const MOVES_SINCE_UPGRADE = { ...MOVES, hurry: 10, overtake: 8, replace: 6 };

interface Marks {
  role?: Role;
  urgent?: boolean;
  key?: string;
}

/** Writes to one thread, each message only once the one before was accepted, and records what was. */
export class Sender {
  private readonly steers: { message: SentMessage; send(): Promise<unknown> }[] = [];
  private serial = 0;

  constructor(
    private readonly line: Line,
    private readonly log: ThreadLog,
    private readonly random: Random,
    private readonly quota: number,
    private readonly operator: Operator,
  ) {}

  start(agent: string) {
    return this.prompt('first-prompt', { agent, context: { owner: this.log.id } });
  }

  /** Sends its quota of steers among the other controls, and then closes the thread. */
  async run() {
    const { log, line, random } = this;
    const isIdle = () => this.operator.isIdle;
    while (this.steers.length < this.quota) {
      // The rollout is due early, but takes its time, and a small run could be over by then.
      while (this.steers.length >= this.quota / 2 && !line.stage.isRolledOut) await sleep(100, undefined, line);
      while (makesWayForFlood(line.stage, log.id)) await sleep(100, undefined, line);
      const seen = log.requests.length;
      await eventually(() => log.requests.length > seen || isIdle(), PATIENCE_MS);
      await sleep(random.below(250), undefined, line);
      const wasIdle = isIdle();
      await this[isUpgraded(line.stage) ? random.pick(MOVES_SINCE_UPGRADE) : random.pick(MOVES)]();
      if (wasIdle) await this.prompt();
    }
    await this.prompt('last-prompt');
    await persist(line, () => line.thread.close()).catch(unlessClosed);
  }

  private async steer(given: Marks = {}) {
    if (this.steers.length === this.quota) return undefined;
    const { thread, tally } = this.line;
    const id = `steer-${++this.serial}`;
    const way = this.random.pick(given.key ? { keep: 1, prompt: 0, send: 0 } : { keep: 8, prompt: 1, send: 1 });
    const marks = { role: way === 'keep' ? this.chooseRole() : undefined, ...given };
    const children = (isUpgraded(this.line.stage) && this.random.chance(0.3)) || undefined;
    const photos = this.choosePhotos(0.15);
    const options = () => ({ id, images: photos && photosOf(id, photos), ...marks, children });
    const send = () =>
      way === 'send' ? thread.send(id, options()) : thread.steer(id, { ...options(), ifMissed: way });
    const message = await this.record(id, way === 'keep' ? 'steer' : 'either', send, { photos, ...marks });
    this.steers.push({ message, send });
    tally('steers accepted');
    return message;
  }

  private async burst() {
    for (let left = 2 + this.random.below(3); left > 0; left--) await this.steer();
  }

  private async hurry() {
    const steer = await this.steer({ urgent: true });
    if (steer) this.line.tally('urgent steers');
    return steer;
  }

  /** Has the model make a call that cannot end until an urgent steer has got past it. */
  private async overtake() {
    const { log, line, operator, random } = this;
    const gate = `${log.id}-gate-${++this.serial}`;
    log.wantedGate = gate;
    await eventually(() => operator.reachedGate === gate || operator.isIdle, PATIENCE_MS);
    log.wantedGate = undefined;
    const { turnsEnded, isIdle, reachedGate } = operator;
    await sleep(random.below(300));
    const steer = reachedGate === gate && !isIdle ? await this.hurry() : undefined;
    if (steer) {
      // If the call is lost with its worker, the turn may end before the steer comes.
      const isMissed = () => operator.turnsEnded > turnsEnded || line.signal.aborted;
      await eventually(() => this.wasShown(steer) || isMissed(), line.holdMs);
      if (!isMissed()) steer.heldUntil = Date.now();
      line.tally('urgent steers while a call was held');
    }
    writeFileSync(join(line.folder, gate), '');
  }

  /** The second steer replaces the first only if it also has its role. */
  private async replace() {
    const key = `key-${++this.serial}`;
    const first = await this.steer({ key });
    const second = await this.steer(this.random.chance(0.7) ? { key, role: first?.role } : { key });
    if (first && second && first.role === second.role) first.withdrawnAt = second.acceptedAt;
  }

  private async edit() {
    const steer = await this.steer();
    if (steer) steer.editedAt = await this.send(() => this.line.thread.editSteer(steer.id, `${steer.id} edited`));
  }

  private async withdraw() {
    const steer = await this.steer();
    if (steer) steer.withdrawnAt = await this.send(() => this.line.thread.withdrawSteer(steer.id));
  }

  /** An old steer again, most often long after its delivery. */
  private async resend() {
    const old = this.steers[this.random.below(this.steers.length)];
    if (!old) return;
    await this.send(old.send);
    this.line.tally('sends repeated');
  }

  private prompt(id = `prompt-${++this.serial}`, options = {}) {
    const photos = this.choosePhotos(0.3);
    const images = photos && photosOf(id, photos);
    const role = this.chooseRole();
    const send = () => this.line.thread.prompt(id, { ...options, id, images, role });
    return this.record(id, 'prompt', send, { photos, role });
  }

  private chooseRole(): Role | undefined {
    const { line, random } = this;
    if (!isUpgraded(line.stage) || !random.chance(0.3)) return undefined;
    const role = random.pick({ operator: 1, event: 1 });
    line.tally(`roles chosen: ${role}`);
    return role;
  }

  private wasShown({ id }: SentMessage) {
    return this.log.requests.some(({ items }) => items.some((item) => item.id === id));
  }

  /** An inbox has room for one large photo, so the next waits until the model has seen the last. */
  private choosePhotos(share: number) {
    const { log, line, random } = this;
    if (!isUpgraded(line.stage) || !random.chance(share)) return undefined;
    const last = log.messages.findLast(
      ({ photos, withdrawnAt }) => !withdrawnAt && Number(photos?.[0]) > PHOTO_BYTES.small,
    );
    const hasRoom = !last || this.wasShown(last);
    const size = hasRoom ? random.pick({ small: 4, large: 2, overPayload: line.stage.hasStore ? 1 : 0 }) : 'small';
    line.tally(`photos sent: ${size}`);
    return [PHOTO_BYTES[size]];
  }

  private async pause() {
    const { thread, tally } = this.line;
    const id = `pause-${++this.serial}`;
    const acceptedAt = await this.send(() => thread.pause({ id }));
    await sleep(this.random.below(1000));
    await this.steer();
    this.log.pauses.push({ acceptedAt, liftedAt: Date.now() });
    await this.send(() => thread.unpause({ id: `un${id}` }));
    tally('pauses');
  }

  private async interrupt() {
    const { thread } = this.line;
    const id = `interrupt-${++this.serial}`;
    const interrupt = { sentAt: Date.now(), acceptedAt: Infinity };
    this.log.interrupts.push(interrupt);
    if (this.random.chance(0.5)) await this.send(() => thread.interrupt({ id }));
    else {
      const role = this.chooseRole();
      await this.record(id, 'interrupt', () => thread.interrupt({ id, text: id, role }), { role });
    }
    interrupt.acceptedAt = Date.now();
  }

  private async record(
    id: string,
    kind: SentMessage['kind'],
    send: () => Promise<unknown>,
    more: Partial<SentMessage>,
  ) {
    const message: SentMessage = { id, kind, ...more, acceptedAt: await this.send(send) };
    this.log.messages.push(message);
    return message;
  }

  private send(signal: () => Promise<unknown>) {
    return sendSurely(this.line, this.random.chance, signal);
  }
}
