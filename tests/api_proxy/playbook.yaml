- hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_pipelining: true
  tasks:
    - kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: created, namespace: "{{ space }}", labels: {by: ansible}}
    - kubernetes.core.k8s_info: {kind: ConfigMap, namespace: "{{ space }}", label_selectors: ["by in (ansible)"]}
      register: found
    - kubernetes.core.k8s_cp: {namespace: default, pod: shell, local_path: "{{ folder }}/sent", remote_path: /tmp/sent}
    - kubernetes.core.k8s_exec: {namespace: default, pod: shell, command: "sh -c '(cat /tmp/sent; echo) | tee /proc/1/fd/1'"}
      register: executed
    - kubernetes.core.k8s_log: {namespace: default, name: shell}
      register: logged
    - ansible.builtin.assert:
        that:
          - found.resources | map(attribute='metadata.name') | list == ['created']
          - executed.stdout | trim == space
          - space in logged.log
