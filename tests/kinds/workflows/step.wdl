version 1.0

task answer {
  input { String step }
  command { ~{step} > result.txt }
  output { File result = "result.txt" }
}

workflow wf {
  input { String step }
  call answer { input: step = step }
  output { File result = answer.result }
}
