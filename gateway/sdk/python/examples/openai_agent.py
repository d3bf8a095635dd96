"""An agent on OpenAI's API that resumes if you run it again: openai_agent.py MODEL CONVERSATION TASK."""

import sys

import openai
from history import History

import qilbee

model, conversation, task = sys.argv[1:]
llm = openai.OpenAI()
tools = qilbee.Client().tools(query=task)
history = History(conversation, task)

while True:
    if history.items[-1]["role"] != "assistant":
        reply = llm.chat.completions.create(model=model, messages=history.items, tools=tools.openai())
        history.add([reply.choices[0].message.to_dict()])  # saved before any call
    results = tools.run(history.items[-1], conversation=conversation, turn=len(history.items))
    if not results:
        break
    history.add(results)

print(history.items[-1]["content"])
