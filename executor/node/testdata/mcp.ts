#!/usr/bin/env node
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "shop", version: "1.0.0" });

server.registerTool(
  "line-total",
  { description: "Multiplies.", inputSchema: { count: z.number().min(1) }, outputSchema: { total: z.number() } },
  async ({ count }) => {
    if (count === 13) throw new RangeError("unlucky");
    return { content: [], structuredContent: { total: 3 * count } };
  },
);

server.tool("picture", async () => ({
  content: [
    { type: "text", text: "here" },
    { type: "image", data: "AAEC", mimeType: "image/png" },
  ],
}));

process.stdin.on("close", () => process.exit(0));
await server.connect(new StdioServerTransport());
