# Run lmms-eval in the folder above this one:
#   python -m lmms_eval --model MODEL --include_path lmms --tasks {{ task }}
# Once the dataset is on the Hugging Face Hub, give its name as dataset_path, and drop dataset_kwargs.
task: {{ task }}
dataset_path: imagefolder
dataset_kwargs:
  data_files:
    {{ split | tojson }}: {{ (split ~ "/**") | tojson }}
test_split: {{ split | tojson }}
output_type: generate_until
doc_to_visual: !function utils.doc_to_visual
doc_to_text: !function utils.doc_to_text
doc_to_target: reply
generation_kwargs:
  max_new_tokens: 1024
  temperature: 0
  do_sample: false
process_results: !function utils.process_results
metric_list:
  - metric: score
    aggregation: mean
    higher_is_better: true
metadata:
  version: 2
