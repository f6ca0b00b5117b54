// The work of bench/agent.py on the official JavaScript SDK: node server.js PORT [DATABASE [wal]]
import { setTimeout as sleep } from "node:timers/promises";
import { AgentCard, Artifact, TaskState } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { DatabaseTaskStore } from "@a2a-js/sdk/server/database";
import { UserBuilder, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import Database from "better-sqlite3";
import express from "express";
import { Kysely, SqliteDialect } from "kysely";

const [port, database, journal] = process.argv.slice(2);
const PACE_MS = 40;

const agent = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const status = (state) => ({ state, timestamp: new Date().toISOString() });
    const move = (state) => bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: status(state) }));
    const chunk = (text, append) => {
      const artifact = Artifact.fromJSON({ artifactId: "answer", parts: [{ text }] });
      bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, artifact, append }));
    };
    const submitted = status(TaskState.TASK_STATE_SUBMITTED);
    bus.publish(AgentEvent.task({ id: taskId, contextId, status: submitted, artifacts: [], history: [userMessage] }));
    move(TaskState.TASK_STATE_WORKING);

    const text = userMessage.parts[0].content.value;
    const [order, count] = text.split(" ", 2);
    if (order === "chunks") {
      for (let number = 0; number < count; number++) chunk(`chunk ${number} `, number > 0);
    } else if (order === "paced") {
      const started = Date.now();
      for (let number = 0; number < count; number++) {
        const due = started + number * PACE_MS;
        await sleep(Math.max(0, due - Date.now()));
        chunk(`due ${due / 1000} `, number > 0);
      }
    } else {
      chunk(text, false);
    }
    move(TaskState.TASK_STATE_COMPLETED);
    bus.finished();
  },
  async cancelTask() {},
};

const card = AgentCard.fromJSON({
  name: "Timed",
  supportedInterfaces: [{ url: `http://127.0.0.1:${port}/`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
});
function openStore() {
  const sqlite = new Database(database);
  if (journal === "wal") sqlite.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  return new DatabaseTaskStore(new Kysely({ dialect: new SqliteDialect({ database: sqlite }) }));
}
const store = database ? openStore() : new InMemoryTaskStore();
const requestHandler = new DefaultRequestHandler(card, store, agent);
express()
  .use(express.json({ limit: "32mb" }))
  .use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(Number(port), "127.0.0.1");
