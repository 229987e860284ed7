name: mcptick
description: Check recordings of MCP sessions, or run test files against an MCP server
branding:
  icon: clock
  color: blue

inputs:
  command:
    description: check or test. Without it, the action only puts mcptick on PATH.
    default: ""
  args:
    description: >-
      The command's arguments. Quotes join words as in a shell. Before --, a pattern such as
      *.jsonl is expanded, even in quotes. Nothing else is expanded.
    default: ""
  working-directory:
    description: The directory in which the command runs
    default: .
  package:
    description: >-
      What pip installs: a requirement such as mcptick==0.1.0, or the path of a wheel. The default
      is the version of this action.
    default: ""

runs:
  using: composite
  steps:
    - shell: python
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_PACKAGE: ${{ inputs.package }}
      run: |
        import os, runpy
        runpy.run_path(os.environ["GITHUB_ACTION_PATH"] + "/packaging/action.py", run_name="__main__")
