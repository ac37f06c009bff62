# ansible-playbook -i INVENTORY accept.yml -e gate_binary=/path/to/gate-runner
- name: Accept GPU nodes
  hosts: "{{ gate_hosts | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  vars:
    gate_parallel: 16
    gate_suite: standard
    gate_limits: ""
    gate_flags: [--wait-ready, 2m]
    gate_timeout: 45m
    gate_reports: "{{ playbook_dir }}/gate-report"
  tasks:
    - name: Remove the reports of an earlier play
      ansible.builtin.file:
        path: "{{ gate_reports }}/{{ inventory_hostname }}"
        state: absent
      delegate_to: localhost
      become: false

    - name: Make a folder on the node
      ansible.builtin.tempfile:
        state: directory
        prefix: gate-runner.
      register: scratch

    - name: Test the node
      block:
        - name: Copy the gate and the limits
          ansible.builtin.copy:
            src: "{{ item.value }}"
            dest: "{{ scratch.path }}/{{ item.key }}"
            mode: "0700"
          loop: "{{ {'gate-runner': gate_binary, 'limits.toml': gate_limits} | dict2items | selectattr('value') }}"

        - name: Run the gate
          ansible.builtin.command:
            chdir: "{{ scratch.path }}"
            argv: >-
              {{ ['./gate-runner', 'run', '--out', 'report', '--suite', gate_suite, '--timeout', gate_timeout,
                  '--node-name', inventory_hostname] + (['--config', 'limits.toml'] if gate_limits else []) + gate_flags }}
          # A rack has a power budget. `serial` would end the play at a batch in which every node fails.
          throttle: "{{ gate_parallel }}"
          register: gate
          changed_when: false
          failed_when: gate.rc not in [0, 1, 3]

        - name: Fetch the reports
          ansible.builtin.fetch:
            src: "{{ scratch.path }}/report/{{ item }}"
            dest: "{{ gate_reports }}/{{ inventory_hostname }}/"
            flat: true
          loop: [junit.xml, report.json, report.html, evidence.jsonl]

      always:
        - name: Remove the folder
          ansible.builtin.file:
            path: "{{ scratch.path }}"
            state: absent

    # Later plays, such as the one that joins the cluster, go on with the hosts that pass this.
    - name: Go on only with an accepted node
      ansible.builtin.fail:
        msg: "{{ gate.stdout }}"
      when: gate.rc != 0
