import { type Agent, defineAgent, mapAgents } from '../../agents/define-agent.js';
import { MidcourseError, messageOf } from '../../protocol/errors.js';
import type { Model } from '../../protocol/model.js';
import type { AgentOptions } from '../arguments.js';
import type { LoadedConfig } from './config.js';

const DEFAULT_AGENT_FLAGS = ['write', 'shell', 'unattended', 'mcp'] as const;

const NO_MODEL =
  'No model is set. Pass --model provider/name, or set ANTHROPIC_API_KEY, OPENAI_API_KEY or MIDCOURSE_MODEL. ' +
  '`midcourse init` writes a config, and `midcourse tour` needs no model.';

/** The config's agents, or else the default agent. */
export async function chooseAgents(config: LoadedConfig | undefined, options: AgentOptions): Promise<Agent[]> {
  const flag = config && DEFAULT_AGENT_FLAGS.find((name) => options[name]);
  if (flag) {
    throw new MidcourseError('invalid-input', `--${flag} is for the default agent, but ${config.file} sets the tools.`);
  }
  if (config && !options.model) return config.agents;
  const model = await chooseModel(options.model);
  if (!model) throw new MidcourseError('invalid-config', NO_MODEL);
  if (config) return mapAgents(config.agents, () => ({ model }));
  return [await defaultAgent(model, options)];
}

/** The named model, else the environment's, if any. */
export async function chooseModel(name: string | undefined): Promise<Model | undefined> {
  const { modelFromEnvironment, modelFromName } = await import('../../providers/index.js');
  try {
    return name ? modelFromName(name) : modelFromEnvironment();
  } catch (error) {
    throw new MidcourseError('invalid-config', messageOf(error));
  }
}

/** The agent that `--agent` names, which may be left out where there is only one. */
export function pickAgent(agents: Agent[], name: string | undefined): Agent {
  const agent = name === undefined && agents.length === 1 ? agents[0] : agents.find((each) => each.name === name);
  if (agent) return agent;
  const problem = name === undefined ? 'Choose an agent with --agent' : `There is no agent ${JSON.stringify(name)}`;
  throw new MidcourseError(
    'invalid-input',
    `${problem}. The agents are: ${agents.map((each) => each.name).join(', ')}.`,
  );
}

const INSTRUCTIONS =
  "You work in the user's folder, through your tools. Look at the files before you answer questions about them, " +
  'and say so when your tools cannot do what is asked. End with a short, plain answer.';

/** The agent of a folder that has no config. */
export async function defaultAgent(model: Model, { write, shell, unattended, mcp }: AgentOptions): Promise<Agent> {
  const { workspaceTools } = await import('../../tools/workspace/workspace-tools.js');
  // There is no telling what an MCP server's tools can change, so they wait for approval as writes do.
  const options = { needsApproval: !unattended };
  const servers = mcp ? (await import('../../tools/mcp/mcp.js')).mcpFromFile(mcp, options) : [];
  return defineAgent({
    name: 'default',
    instructions: INSTRUCTIONS,
    model,
    tools: [...workspaceTools({ write, shell, unattended }), ...servers],
  });
}
