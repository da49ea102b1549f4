import { defineAgent, ModelError } from '../../../src/index.js';
import { eventually } from '../../../src/system/eventually.js';
import { scriptedModel } from '../../../src/testing/index.js';
import { browserPath } from '../../support/browser.js';
import { afterTest } from '../../support/harness.js';
import { openUi } from './open-ui.js';

const MARKDOWN = '`a` **b** [c](http://127.0.0.1/d) ![e](f.png) <img src=g> <script>h</script> | www.example.com';

jest.setTimeout(600_000);

(browserPath ? test : test.skip)(
  'an operator finds a failed thread, reads why, and sends what its page advises',
  async () => {
    const refuse = () => {
      throw new ModelError('auth', `Incorrect key ${MARKDOWN}`);
    };
    const model = scriptedModel(['Hello', refuse, 'Refunded']);
    const { agents, page, details, showList, showTab, close } = await openUi([defineAgent({ name: 'support', model })]);
    afterTest(close);
    for (const id of ['healthy', 'broken'])
      await (await agents.thread(id).prompt(MARKDOWN, { agent: 'support' })).result();
    await agents.temporal.workflow.getHandle('broken').signal('steer', { [MARKDOWN.slice(0, 40)]: 1 });
    await eventually(async () => (await agents.list({ state: 'failed' })).length > 0, 60_000);

    const rows = await showList('MidcourseState IN ("waiting", "paused", "retrying", "failed")');
    expect(await rows.allInnerTexts()).toEqual([expect.stringContaining('broken')]);

    await showTab('broken', 'user-metadata');
    await details.getByText('Refused signals').waitFor();
    const text = await details.innerText();
    expect(text).toContain(`Task: ${MARKDOWN}`);
    expect(text).toContain(`Outcome: failed: Incorrect key ${MARKDOWN}`);
    expect(await details.locator('a, img, script, table').count()).toBe(0);

    const [, name, payload] = /once the cause is cured: (\w+) with (.*)/.exec(text);
    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
    const form = page.getByRole('dialog');
    await form.locator('button', { has: page.locator('#signal-select') }).click();
    await form
      .getByRole('option')
      .filter({ hasText: RegExp(`^\\s*${name}\\b`) })
      .click();
    await form.locator('.cm-content').fill(payload);
    await form.getByRole('button', { name: 'Submit' }).click();
    await eventually(async () => (await agents.thread('broken').status()).state === 'idle', 60_000);
    expect((await agents.thread('broken').transcript()).slice(-2)).toMatchObject([
      { text: 'Go on.' },
      { text: 'Refunded' },
    ]);
  },
);
