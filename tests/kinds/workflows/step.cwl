cwlVersion: v1.2
class: CommandLineTool
baseCommand: [sh, -c]
inputs:
  step: {type: string, inputBinding: {position: 1}}
stdout: result.txt
outputs:
  result: stdout
